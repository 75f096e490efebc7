package data

import (
	"cmp"
	"os"
	"path/filepath"
	"time"
)

// DefaultSide bounds the area of images whose size the user leaves open, as the side of a square.
const DefaultSide = 64

// Values of Options.Label that name no column.
const (
	ByFolder    = "folder"    // the top folders are the classes
	BySubfolder = "subfolder" // those inside them are
)

// Options adjust how data is opened. The zero value gives the defaults.
type Options struct {
	// Shape is what images are fitted to. Zero sides keep the data's own size, scaled down to at most
	// the area of 64x64. Zero channels keep the data's own: 1 if every image is grey.
	Shape Shape
	// Side, if set, replaces that 64 by a bound that suits so many images.
	Side func(images int) int
	// Smaller asks for further copies of the images, with the areas of squares of these sides. See Set.At.
	Smaller []int

	// Label names the column of a table that holds the classes, or is ByFolder or BySubfolder.
	Label string
	// Group keeps images in one split if they agree in this column of a table, or else in what
	// this regular expression (or its first group) matches in their paths.
	Group string

	// Val and Test are the numbers of examples to hold out where the data lacks that split.
	// The default is a tenth, at least 1,000 and at most 5,000 (Test: 10,000), but never over a fifth.
	Val, Test int
	// ValShare, if not zero, lowers Val to this share of the examples outside the test split.
	ValShare float64
	Seed     uint64 // of the splits

	// Earlier lists data that a model has learnt from. Data with the same content is split as it was
	// then, whatever the fields above say, so that no example that was trained on is ever tested on.
	// At the Shape of the first, pixels are encoded as they were for it.
	Earlier []Origin
	// Seen, if not nil, is what a model that is to be trained further has seen.
	// It then decides the splits, not Earlier.
	// In OpenTest, it leaves out whatever that model has learnt from.
	Seen *Record
	// TrainsOnVal says that the model learns from the validation split too, which may then hold images that it has seen.
	TrainsOnVal bool
	// Version, if not zero, selects the rules of an earlier Origin.Version, for a run that began under them.
	Version int

	Cache  string // folder for downloads and reduced photographs; by default nasgpu in the user's cache folder
	Mirror string // URL of a folder that holds NAME/FILE, to download from instead
	// Progress, if set, hears how many files have been decoded or bytes downloaded. Calls do not overlap.
	Progress func(task string, done, total int64)
	// Downloaded, if set, hears how long a download took, which a budget should not be charged for.
	Downloaded func(took time.Duration)

	encoding   *Encoding // if it is not to be chosen
	oldLayout  bool      // find files and classes as version 1 did
	nesting    int       // archives that the data lies in
	preferTest bool      // only the test split is needed, if there is one
}

func (o Options) progress(task string, done, total int64) {
	if o.Progress != nil {
		o.Progress(task, done, total)
	}
}

func (o Options) version() int { return cmp.Or(o.Version, originVersion) }

// side returns the bound on the size of so many images.
func (o Options) side(images int) int {
	if o.Side == nil {
		return DefaultSide
	}
	return o.Side(images)
}

// cacheFolder returns the folder given, or else the default one.
func cacheFolder(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "nasgpu"), err
}
