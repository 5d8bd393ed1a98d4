# These suites compile generated C: with the build's compiler, with tcc, as C++, and for Cortex-M.
target_compile_definitions(stet_test_support PRIVATE STET_COMPILER="${CMAKE_C_COMPILER}")
target_include_directories(stet_test_support PRIVATE ${PROJECT_SOURCE_DIR}/quant)
target_link_libraries(stet_test_support PUBLIC ${CMAKE_DL_LIBS})
foreach(suite test_export_c)
    target_compile_definitions(${suite} PRIVATE STET_COMPILER="${CMAKE_C_COMPILER}" STET_SOURCE="${PROJECT_SOURCE_DIR}")
endforeach()
