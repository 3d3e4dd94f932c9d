# Everything that builds Lamina, without root. docs/install.md has the steps.
name: lamina
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - make
  - meson
  - ninja
  - pkg-config
  - cli11
  - expat
  - fmt
  - libdeflate
  - libonnx
  - libparquet
  - libpng
  - libprotobuf
  - libutf8proc
  - libzip
  - zlib
  - nlohmann_json
  - xxhash
  - yaml-cpp
  # The GPU back end. Leave these out for a CPU-only build.
  - cuda-version>=12.8
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcurand-dev
