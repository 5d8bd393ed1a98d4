# ONNX's messages as C structs, generated from the schema that libonnx-dev installs.
if(STET_ONNX)
    pkg_check_modules(STET_PROTOBUF_C IMPORTED_TARGET GLOBAL libprotobuf-c)
    find_program(STET_PROTOC protoc-c)
    find_file(STET_ONNX_SCHEMA onnx/onnx.proto)
endif()
if(STET_ONNX AND STET_PROTOBUF_C_FOUND AND STET_PROTOC AND STET_ONNX_SCHEMA)
    get_filename_component(schema_folder ${STET_ONNX_SCHEMA} DIRECTORY)
    add_custom_command(OUTPUT onnx.pb-c.c onnx.pb-c.h DEPENDS ${STET_ONNX_SCHEMA} VERBATIM
        COMMAND ${STET_PROTOC} --proto_path=${schema_folder} --c_out=. ${STET_ONNX_SCHEMA})
    add_library(stet_onnx_schema OBJECT onnx.pb-c.c)
    set_target_properties(stet_onnx_schema PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_include_directories(stet_onnx_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(stet_onnx_schema PUBLIC PkgConfig::STET_PROTOBUF_C)
elseif(STET_ONNX)
    message(WARNING "Building without ONNX: it needs libonnx-dev, libprotobuf-c-dev and protobuf-c-compiler")
endif()

stet_library(nn FOLDERS . LINKS stet::autograd)
