// Every public header puts its declarations between these two. They give them C linkage under C++, and mark
// them as the names that the libraries export.
#ifndef STET_LINKAGE_H
#define STET_LINKAGE_H

#ifdef __cplusplus
#define STET_BEGIN_DECLARATIONS _Pragma("GCC visibility push(default)") extern "C" {
#define STET_END_DECLARATIONS \
    }                         \
    _Pragma("GCC visibility pop")
#else
#define STET_BEGIN_DECLARATIONS _Pragma("GCC visibility push(default)")
#define STET_END_DECLARATIONS _Pragma("GCC visibility pop")
#endif

#endif
