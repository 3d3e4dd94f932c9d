# Builds two programs on Lamina's C API.
# pkg-config must find Lamina: put PREFIX/share/pkgconfig, or Lamina's build folder, in PKG_CONFIG_PATH.

lamina = $(shell PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' pkg-config $(1) lamina-runtime)
# The run path lets the programs start wherever the library is installed.
comma := ,
flags = -O2 -Wall -Wextra $(call lamina,--cflags --libs) $(subst -L/,-Wl$(comma)-rpath$(comma)/,$(call lamina,--libs-only-L))

all: train_from_memory serve

train_from_memory: train_from_memory.c
	$(CC) -std=c99 $< -o $@ $(flags) $(CFLAGS) -lm

serve: serve.cpp
	$(CXX) -std=c++17 $< -o $@ $(flags) $(CXXFLAGS) -pthread

clean:
	rm -f train_from_memory serve

.PHONY: all clean
