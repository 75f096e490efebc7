package main

import "github.com/urfave/cli/v2"

// commands lists the commands in the order of the help page.
func commands(ui *console) []*cli.Command {
	return []*cli.Command{
		// Searching.
		searchCommand(ui),
		resumeCommand(ui),
		workerCommand(ui),

		// Looking at results.
		trialsCommand(ui),
		reportCommand(ui),
		showCommand(ui),

		// Training and using models.
		trainCommand(ui),
		evalCommand(ui),
		predictCommand(ui),
		exportCommand(ui),
		compareCommand(ui),

		// PANN.
		pannCommand(ui),

		// Data.
		dataCommand(ui),

		// Speed.
		benchCommand(ui),

		// Setting up.
		doctorCommand(ui),
		completionCommand(ui),
	}
}
