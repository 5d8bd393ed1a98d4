# Each of these is a script in this folder. A library with the sanitizers links only into programs that have them.
if(STET_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT STET_INSTALL)
    return()
endif()

function(stet_package_test name script)
    add_test(NAME package_${name} COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DSOURCE=${PROJECT_SOURCE_DIR}
             -DBUILD=${PROJECT_BINARY_DIR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DCC=${CMAKE_C_COMPILER}
             -DNM=${CMAKE_NM} ${ARGN} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script}.cmake)
    set_tests_properties(package_${name} PROPERTIES FIXTURES_REQUIRED installed)
endfunction()

stet_package_test(install install)
set_tests_properties(package_install PROPERTIES FIXTURES_REQUIRED "" FIXTURES_SETUP installed)
stet_package_test(headers headers)
get_property(archives GLOBAL PROPERTY STET_LIBRARIES)
list(TRANSFORM archives REPLACE "^.+$" "$<TARGET_FILE:\\0>")
list(JOIN archives "$<SEMICOLON>" archives)
stet_package_test(symbols symbols -DPARTS=${archives})
foreach(way find_package pkg-config FetchContent)
    stet_package_test(${way} use)
endforeach()
find_program(STET_SHLIBDEPS dpkg-shlibdeps)
if(STET_SHLIBDEPS)
    stet_package_test(deb deb)
endif()
