# This suite runs the program.
target_compile_definitions(test_data_commands PRIVATE STET_PROGRAMS="$<TARGET_FILE_DIR:stet>")
add_dependencies(test_data_commands stet)

target_include_directories(test_data_tables PRIVATE ${PROJECT_SOURCE_DIR}/train)
