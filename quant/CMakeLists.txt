stet_library(runtime FOLDERS runtime LINKS stet::base)
stet_library(quant FOLDERS . export LINKS stet::nn stet::runtime)
target_include_directories(stet_quant PRIVATE ${PROJECT_SOURCE_DIR}/autograd)

if(TARGET stet_onnx_schema)
    target_link_libraries(stet_quant PRIVATE $<BUILD_INTERFACE:stet_onnx_schema> PkgConfig::STET_PROTOBUF_C)
    target_compile_definitions(stet_quant PRIVATE STET_HAS_ONNX)
endif()
