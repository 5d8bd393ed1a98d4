# This suite takes the stand-in that a build without ONNX has.
target_sources(test_onnx_absent PRIVATE ${PROJECT_SOURCE_DIR}/nn/onnx/absent/load.c)

set(onnx_programs test_onnx_rows test_onnx_views test_onnx_refusals test_onnx_files test_onnx_training fuzz_onnx)
if(NOT TARGET stet_onnx_schema)
    set_target_properties(${onnx_programs} PROPERTIES EXCLUDE_FROM_ALL ON)
    set_tests_properties(${onnx_programs} PROPERTIES DISABLED ON)
    return()
endif()

add_library(stet_onnx_notation STATIC onnx/notation.c)
target_include_directories(stet_onnx_notation PUBLIC . ${PROJECT_SOURCE_DIR}/nn)
target_link_libraries(stet_onnx_notation PUBLIC stet_nn)
foreach(program IN LISTS onnx_programs)
    target_link_libraries(${program} PRIVATE stet_onnx_notation)
endforeach()

# It fails allocations in the same way as that suite.
target_sources(test_onnx_files PRIVATE train/starve.c)
target_link_options(test_onnx_files PRIVATE $<TARGET_PROPERTY:test_train_out_of_memory,LINK_OPTIONS>)
