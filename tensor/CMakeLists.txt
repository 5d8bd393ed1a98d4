# All that the integer runtime needs. It must stay free of OpenBLAS and SLEEF.
stet_library(base FOLDERS core files kernels integer LINKS OpenMP::OpenMP_C PkgConfig::STET_JANSSON
             PkgConfig::STET_ZLIB m)

stet_library(tensor FOLDERS float LINKS stet::base PkgConfig::STET_OPENBLAS PkgConfig::STET_SLEEF)
