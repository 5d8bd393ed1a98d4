# Each installed header compiles alone, without a warning, as C and as C++.
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

file(GLOB_RECURSE headers RELATIVE ${prefix}/include ${prefix}/include/*.h)
expect("${headers}" "stet/stet.h")
foreach(header IN LISTS headers)
    string(MAKE_C_IDENTIFIER ${header} name)
    file(WRITE ${work}/${name}.c "#include <${header}>\nextern int not_empty;\n")
    list(APPEND sources ${name}.c)
endforeach()
set(flags -fsyntax-only -Wall -Wextra -Werror -I${prefix}/include)
run(${CC} -std=c11 -pedantic ${flags} ${sources})
run(c++ -std=c++11 ${flags} -x c++ ${sources})
