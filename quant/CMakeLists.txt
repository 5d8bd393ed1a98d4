stet_library(runtime FOLDERS runtime LINKS stet::base)
