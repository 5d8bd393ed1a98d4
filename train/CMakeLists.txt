stet_library(stet FOLDERS . data LINKS stet::nn stet::runtime PkgConfig::STET_ZLIB)
set_target_properties(stet_stet PROPERTIES OUTPUT_NAME stet)
