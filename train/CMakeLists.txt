# libcsv has no pkg-config file, so both are linked by name.
find_path(STET_CSV_HEADER csv.h REQUIRED)
find_path(STET_STB_HEADER stb/stb_image.h REQUIRED)
stet_library(stet FOLDERS . data report LINKS stet::quant PkgConfig::STET_ZLIB csv stb)

file(GLOB sources CONFIGURE_DEPENDS cli/*.c)
add_executable(stet ${sources})
target_link_libraries(stet PRIVATE stet::stet PkgConfig::STET_JANSSON)
target_compile_definitions(stet PRIVATE STET_VERSION="${PROJECT_VERSION}")
