stet_library(nn FOLDERS . LINKS stet::autograd)
