stet_library(stet FOLDERS . data LINKS stet::quant PkgConfig::STET_ZLIB)
set_target_properties(stet_stet PROPERTIES OUTPUT_NAME stet)

file(GLOB sources CONFIGURE_DEPENDS cli/*.c)
add_executable(stet ${sources})
target_link_libraries(stet PRIVATE stet::stet PkgConfig::STET_JANSSON)
target_compile_definitions(stet PRIVATE STET_VERSION="${PROJECT_VERSION}")
