stet_library(runtime FOLDERS runtime LINKS stet::base)
stet_library(quant FOLDERS . export export/c LINKS stet::nn stet::runtime)
target_include_directories(stet_quant PRIVATE ${PROJECT_SOURCE_DIR}/autograd)

if(TARGET stet_onnx_schema)
    file(GLOB onnx_sources CONFIGURE_DEPENDS export/onnx/*.c)
    target_sources(stet_quant PRIVATE ${onnx_sources})
    target_link_libraries(stet_quant PRIVATE $<BUILD_INTERFACE:stet_onnx_schema> PkgConfig::STET_PROTOBUF_C)
    target_compile_definitions(stet_quant PRIVATE STET_HAS_ONNX)
endif()

# Generated C takes its kernels from the text of these headers. Each comes after those that it includes.
set(kernel_headers
    include/stet/rescale.h include/stet/shape.h kernels/geometry.h kernels/gru_geometry.h kernels/window.h
    kernels/resample.h integer/broadcast.h kernels/matrix_pairs.h integer/basic_plain.h integer/products_plain.h
    integer/conv_plain.h integer/gru_plain.h integer/binary_arithmetic.h integer/per_channel_plain.h
    integer/matmul_plain.h integer/softmax_arithmetic.h integer/layer_norm_arithmetic.h integer/pool_plain.h
    integer/movement_plain.h integer/interpolate_plain.h)
list(TRANSFORM kernel_headers PREPEND ${PROJECT_SOURCE_DIR}/tensor/)
list(APPEND kernel_headers ${CMAKE_CURRENT_SOURCE_DIR}/export/c/self_test.h)
add_custom_command(OUTPUT kernel_texts.c DEPENDS ${kernel_headers} export/c/embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DHEADERS=${kernel_headers}" -DOUTPUT=kernel_texts.c
            -P ${CMAKE_CURRENT_SOURCE_DIR}/export/c/embed.cmake)
target_sources(stet_quant PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernel_texts.c)
