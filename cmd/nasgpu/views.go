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
func loadModel(c *cli.Context, path string) (*model.Model, error) {
	m, err := model.Load(path)
	if err != nil || !c.IsSet("views") {
		return m, err
	}
	if err := m.SetViews(c.Int("views")); err != nil {
		return nil, usagef("--views: %s: %w", path, err)
	}
	return m, nil
}
