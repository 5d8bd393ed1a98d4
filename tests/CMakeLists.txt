pkg_check_modules(STET_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

get_property(libraries GLOBAL PROPERTY STET_LIBRARIES)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(stet_test_support STATIC ${support})
target_include_directories(stet_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/tensor)
target_link_libraries(stet_test_support PUBLIC ${libraries} PkgConfig::STET_CMOCKA)

# Each test_*.c is one cmocka program.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(suite IN LISTS suites)
    string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "test_\\1_\\2" name ${suite})
    add_executable(${name} ${suite})
    target_link_libraries(${name} PRIVATE stet_test_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${name})
endforeach()

target_compile_definitions(test_quant_released PRIVATE STET_RELEASED="${CMAKE_CURRENT_SOURCE_DIR}/quant/released")

# For peers/run. It is built with the suites so that it keeps up with the op table.
add_executable(dump_op_table peers/dump_op_table.c)
target_link_libraries(dump_op_table PRIVATE stet_test_support)

# This suite runs the program and the examples.
target_compile_definitions(test_train_cli PRIVATE STET_PROGRAMS="$<TARGET_FILE_DIR:stet>"
                           STET_HAS_EXAMPLES=$<BOOL:${STET_EXAMPLES}>)
add_dependencies(test_train_cli stet)
if(STET_EXAMPLES)
    add_dependencies(test_train_cli example_train_and_quantize example_run_int8)
endif()

# Checks that need more than a cmocka program.
file(GLOB extras CONFIGURE_DEPENDS */tests.cmake)
foreach(extra IN LISTS extras)
    include(${extra})
endforeach()

# A library built with the sanitizers links only into programs that have them too.
if(NOT STET_SANITIZE)
    foreach(way find_package pkg-config add_subdirectory FetchContent)
        add_test(NAME package_${way} COMMAND ${CMAKE_COMMAND} -DWAY=${way} -DSTET_SOURCE=${PROJECT_SOURCE_DIR}
                 -DSTET_BUILD=${PROJECT_BINARY_DIR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DCC=${CMAKE_C_COMPILER}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
    endforeach()
endif()
