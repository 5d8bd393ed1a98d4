stet_library(runtime FOLDERS runtime LINKS stet::base)
stet_library(quant FOLDERS . LINKS stet::nn stet::runtime)
target_include_directories(stet_quant PRIVATE ${PROJECT_SOURCE_DIR}/autograd)
