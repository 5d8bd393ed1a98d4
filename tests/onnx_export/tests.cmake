if(TARGET stet_onnx_schema)
    target_link_libraries(test_onnx_export_graph PRIVATE stet_onnx_schema)
    target_compile_definitions(test_onnx_export_graph PRIVATE STET_HAS_ONNX)
    target_link_options(test_onnx_export_graph PRIVATE LINKER:--wrap=stet_arena_take) # to fail each in turn
endif()
