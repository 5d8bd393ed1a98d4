find_package(Threads REQUIRED)
target_link_libraries(test_train_threads PRIVATE Threads::Threads)

# See starve.h.
target_sources(test_train_out_of_memory PRIVATE ${CMAKE_CURRENT_LIST_DIR}/starve.c)
foreach(name malloc calloc realloc fopen open_memstream opendir scandir newlocale gzopen stbi_load csv_init
        stet_arena_take stet_arena_alloc stet_arena_copy stet_arena_print stet_temporary)
    target_link_options(test_train_out_of_memory PRIVATE LINKER:--wrap=${name})
endforeach()

foreach(suite test_train_run_folder test_train_defaults)
    target_compile_definitions(${suite} PRIVATE STET_PROGRAMS="$<TARGET_FILE_DIR:stet>")
    add_dependencies(${suite} stet)
endforeach()
target_compile_definitions(test_train_defaults PRIVATE STET_HAS_ONNX=$<TARGET_EXISTS:stet_onnx_notation>)
target_link_libraries(test_train_defaults PRIVATE $<TARGET_NAME_IF_EXISTS:stet_onnx_notation>)

target_compile_definitions(test_train_released_checkpoint PRIVATE STET_RELEASED="${CMAKE_CURRENT_LIST_DIR}/released")
