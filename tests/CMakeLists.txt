pkg_check_modules(STET_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

get_property(libraries GLOBAL PROPERTY STET_LIBRARIES)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(stet_test_support STATIC ${support})
target_include_directories(stet_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/tensor)
target_link_libraries(stet_test_support PUBLIC ${libraries} PkgConfig::STET_CMOCKA)

# Each test_*.c is one cmocka program: quant/test_gru.c makes test_quant_gru.
function(stet_suite_name suite result)
    string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "test_\\1_\\2" name ${suite})
    set(${result} ${name} PARENT_SCOPE)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(suite IN LISTS suites)
    stet_suite_name(${suite} name)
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
