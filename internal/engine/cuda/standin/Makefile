# Builds the stand-in into OUT. scripts/standin.sh runs this with the folders of CUDA's headers in CPPFLAGS.
KERNELS := $(abspath ../../../kernels/cuda)
CXXFLAGS := -std=c++20 -g1 -fPIC -Wall -Werror -I.

driver := context graph memory module report stream threads tiles
modules := $(basename $(notdir $(wildcard $(KERNELS)/*.ptx)))

# The kernels are compiled from links in a folder where device.cuh is ours.
headers := $(patsubst $(KERNELS)/%,$(OUT)/%,$(filter-out %/device.cuh,$(wildcard $(KERNELS)/*.cuh)))

.SECONDARY:
all: $(OUT)/libcuda.so.1 $(OUT)/libcudnn.so.9 $(modules:%=$(OUT)/%.kernels)

$(OUT)/threads.o $(OUT)/tiles.o $(OUT)/convolution.o: CXXFLAGS += -O3 -march=native -fassociative-math -fno-signed-zeros -fno-trapping-math
$(OUT)/%.o: %.cpp $(wildcard *.h)
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

$(OUT)/libcuda.so.1: $(driver:%=$(OUT)/%.o)
	$(CXX) -shared -Wl,-soname,libcuda.so.1 $^ -o $@

$(OUT)/libcudnn.so.9: $(OUT)/cudnn.o $(OUT)/convolution.o | $(OUT)/libcuda.so.1
	$(CXX) -shared $^ $| -o $@

$(OUT)/%.cu: $(KERNELS)/%.cu
	ln -sf $< $@
$(OUT)/%.cuh: $(KERNELS)/%.cuh
	ln -sf $< $@

# A card faults on a misaligned access, which x86 allows.
$(OUT)/%.kernels: $(OUT)/%.cu $(KERNELS)/%.ptx $(headers) device.cuh bf16.h module.h threads.h | $(OUT)/libcuda.so.1
	{ printf '#include "%s"\n' device.cuh $< module.h; echo 'STANDIN_MODULE('; \
	  sed -nE 's/^\.visible \.entry (\w+).*/STANDIN_KERNEL(\1)/p' $(KERNELS)/$*.ptx; echo ')'; } | \
	$(CXX) $(CXXFLAGS) -O1 -march=native -w -fno-strict-aliasing -fvisibility=hidden -fno-threadsafe-statics \
	  -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -shared -nostartfiles -Wl,-z,defs -x c++ - -x none $| -o $@
