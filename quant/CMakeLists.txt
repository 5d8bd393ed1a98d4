stet_library(runtime FOLDERS runtime LINKS stet::base)
stet_library(quant FOLDERS . LINKS stet::nn stet::runtime)
