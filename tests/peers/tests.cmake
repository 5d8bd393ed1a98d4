# For peers/run. They are built with the suites so that they keep up with the library.
foreach(program copy_file dump_int_models)
    add_executable(${program} ${CMAKE_CURRENT_LIST_DIR}/${program}.c)
    target_link_libraries(${program} PRIVATE stet_test_support)
endforeach()

