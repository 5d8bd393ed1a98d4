# These suites compile generated C: with the build's compiler, with tcc, as C++, and for Cortex-M.
target_compile_definitions(stet_test_support PRIVATE STET_COMPILER="${CMAKE_C_COMPILER}")
target_include_directories(stet_test_support PRIVATE ${PROJECT_SOURCE_DIR}/quant)
target_link_libraries(stet_test_support PUBLIC ${CMAKE_DL_LIBS})

foreach(suite c commands firmware header)
    target_compile_definitions(test_export_${suite} PRIVATE STET_COMPILER="${CMAKE_C_COMPILER}"
                               STET_SOURCE="${PROJECT_SOURCE_DIR}" STET_PROGRAMS="$<TARGET_FILE_DIR:stet>")
endforeach()
add_dependencies(test_export_commands stet)
target_link_options(test_export_commands PRIVATE LINKER:--wrap=calloc) # to fail each allocation in turn

# Its work is done by compilers and an emulator, which the sanitizers do not see.
if(STET_SANITIZE)
    set_tests_properties(test_export_firmware PROPERTIES DISABLED ON)
endif()
