# All that a build needs, for a machine without Debian's packages or without root.
name: headrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake >=3.25
  - ninja
  - pkg-config
  - gcc_linux-64 13.*
  - gxx_linux-64 13.*
  # CUDA 12 serves older drivers and cards than 13 does. Without these, the build is for the CPU.
  - cuda-version 12.9.*
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvtx-dev
  - libcufft-dev
  - blosc
  - cli11
  - fmt
  - hdf5 2.* nompi*
  - libdeflate
  - libhwloc
  - liblzf
  - libpng
  - libtiff >=4.5
  - libxml2-devel  # pkg-config asks for it on behalf of hwloc.
  - lz4-c
  - nlohmann_json
  - openmpi
  - pugixml
  - zlib
  - zstd
