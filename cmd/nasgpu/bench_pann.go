package main

import (
	"context"
	"errors"
)

const pannCase = "pann"

func (b benchRun) timePANN(context.Context, *benchResult) error {
	return errors.New("this build has no PANN")
}
