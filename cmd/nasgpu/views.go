package main

import (
	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
)

const fromModel = "the model's"

func viewsFlag(byDefault string) cli.Flag {
	return &cli.IntFlag{
		Name: "views", DefaultText: byDefault, Action: between("views", 1, train.MaxViews),
		Usage: "average each prediction over `N` mirrored, turned or shifted views; 1 turns that off",
	}
}

// loadModel loads an image model, with as many views as the flag asks for.
func loadModel(c *cli.Context, ui *console, path string) (*model.Model, error) {
	m, err := model.Load(path)
	if err == nil && c.IsSet("views") {
		noteFewerViews(c, ui, m.SetViews(c.Int("views")))
	}
	return m, err
}

// noteFewerViews says so if a model has fewer views than the flag asks for.
func noteFewerViews(c *cli.Context, ui *console, views int) {
	if views < c.Int("views") {
		ui.note("--views is %d in effect: views are mirrored, turned and shifted only as the training images were", views)
	}
}
