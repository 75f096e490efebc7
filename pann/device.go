package pann

// A Device does the arithmetic of training: it is [CPU], or a card from [OpenCUDA].
// Every device gives the same results to rounding, and may serve several goroutines.
type Device interface {
	// Name returns cpu, cuda:0 and the like.
	Name() string
	Close() error

	// load makes the inputs of x, and its truth if there is any, available to trainers.
	load(x *Examples, truth []float32) (loaded, error)
}

// A loaded is a set of examples on a device.
type loaded interface {
	// open makes one copy of n's weights for each run.
	open(n *Network, runs []run) (trainer, error)
	close() error
}

// A run is one of several copies of a network that train side by side.
type run struct {
	rate float32
	fold int // which list of rows it is given
}

// A trainer holds the runs of one network. Lists of rows are given per fold, and none is empty.
type trainer interface {
	// epoch corrects each run's weights for its rows, in their order.
	epoch(rows [][]int32) error
	// score tests each run on its rows.
	score(rows [][]int32) ([]tally, error)
	// sums returns the first run's outputs as (row, output).
	sums(rows []int32) ([]float32, error)
	// weights returns the first run's weights as (slot, input, output).
	weights() ([]float32, error)
	close() error
}

// A tally adds up results over rows.
type tally struct {
	correct float64 // rows whose class has the greatest sum
	squares float64 // of the differences between sums and targets
}

// WorthGPU reports whether so many fits on x repay the few tenths of a second that opening a card takes.
func WorthGPU(x *Examples, fits int) bool {
	// A card's advantage is in the width of a row: it takes longer than a core over a short one.
	return x.Inputs >= 128 && float64(x.Len())*float64(x.Inputs)*float64(fits) >= 2e8
}
