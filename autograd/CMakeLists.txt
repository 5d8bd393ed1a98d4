stet_library(autograd FOLDERS . ops LINKS stet::tensor)
