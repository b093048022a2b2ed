package image

import "path/filepath"

// Product returns the gpushare image, made of what `make build` left in the checkout's bin/.
// It has the same files at the same paths as the Dockerfile's.
func Product(name, checkout string) *Image {
	product := New(name)
	return product.addProduct(checkout, filepath.Join(checkout, "bin"), product.AddProgram)
}

// CrossProduct is [Product] for the binaries in bin, which the C compiler linked for that GOARCH.
func CrossProduct(name, checkout, bin, arch, compiler string) *Image {
	product := New(name)
	product.Arch = arch
	return product.addProduct(checkout, bin, func(to, from string, dlopened ...string) *Image {
		return product.AddCrossProgram(compiler, to, from, dlopened...)
	})
}

func (i *Image) addProduct(checkout, bin string, addProgram func(to, from string, dlopened ...string) *Image) *Image {
	addProgram("/usr/bin/gpushare-agent", filepath.Join(bin, "gpushare-agent"), DriverLibraries()...)
	addProgram("/usr/bin/gpushare-guard", filepath.Join(bin, "gpushare-guard"))
	addProgram("/usr/bin/gpushare-scheduler", filepath.Join(bin, "gpushare-scheduler"))
	addProgram("/usr/bin/gpushare", filepath.Join(bin, "gpushare"))
	i.Config.User = "65532:65532"
	i.Config.Cmd = []string{"gpushare"}
	return i.AddFile("/usr/bin/libgpushare.so", filepath.Join(bin, "libgpushare.so")).
		AddFile("/usr/share/doc/gpushare/LICENSE", filepath.Join(checkout, "LICENSE"))
}

// DriverLibraries are the parts of glibc that NVIDIA's libraries need, when a program loads them from the host.
func DriverLibraries() []string {
	return []string{"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
}
