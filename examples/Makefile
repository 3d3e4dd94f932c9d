# Builds each .cpp file here into a plugin library. `make check` then runs Lamina's checks on them.
# pkg-config must find Lamina: put PREFIX/share/pkgconfig, or Lamina's build folder, in PKG_CONFIG_PATH.

libraries := $(patsubst %.cpp,%.so,$(wildcard *.cpp))
lamina = $(shell PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' pkg-config $(1) lamina)

all: $(libraries)

%.so: %.cpp
	$(CXX) -shared $(call lamina,--cflags) -Wall -Wextra $(CXXFLAGS) $< -o $@

check: $(libraries)
	for library in $^; do $(call lamina,--variable=runner) plugins check $$library || exit; done

clean:
	rm -f $(libraries)

.PHONY: all check clean
