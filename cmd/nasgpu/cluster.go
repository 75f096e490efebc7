package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/search/cluster"
	"github.com/nasgpu/nasgpu/search/pool"
)

func textFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, EnvVars: env(name)}
}

// accessFlags are read by access.
func accessFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("nats", "reach the cluster through the NATS server at `URL`"),
		textFlag("cluster", "the `NAME` that sets a search and its workers apart from others on that server"),
		textFlag("token", "the server's `TOKEN`; other users can see a flag, but not the variable"),
		textFlag("token-file", "read the server's token from `FILE`"),
		textFlag("creds", "log in with the NATS credentials in `FILE`"),
		textFlag("nkey", "log in with the NKey seed in `FILE`"),
		textFlag("tls-ca", "trust the server if a certificate in `FILE` vouches for it"),
		textFlag("tls-cert", "present the certificate in `FILE`"),
		textFlag("tls-key", "the `FILE` with that certificate's key"),
		switchFlag("plaintext", "allow a server on another machine that has no TLS"),
	}
}

func access(c *cli.Context) cluster.Access {
	return cluster.Access{
		URL: c.String("nats"), Name: c.String("cluster"),
		Token: c.String("token"), TokenFile: c.String("token-file"), CredsFile: c.String("creds"), NKeyFile: c.String("nkey"),
		CAFile: c.String("tls-ca"), CertFile: c.String("tls-cert"), KeyFile: c.String("tls-key"),
		Plaintext: c.Bool("plaintext"),
	}
}

// clusterFlags are read by coordinate.
func clusterFlags() []cli.Flag {
	check := func(c *cli.Context, value string) error {
		if value == "" {
			return nil
		}
		return clusterOptions(c).Check()
	}
	flags := accessFlags()
	flags[0].(*cli.StringFlag).Action = check
	return append(flags,
		&cli.StringFlag{Name: "listen", EnvVars: env("listen"),
			Usage: "coordinate workers through a built-in NATS server at `HOST:PORT`", Action: check},
		&cli.IntFlag{
			Name: "workers", Value: 1, EnvVars: env("workers"),
			Usage: "start when `N` workers have joined; a budget is planned for those",
			Action: func(c *cli.Context, n int) error {
				if !clustered(c) {
					return usagef("--workers needs --listen or --nats")
				}
				return positive("workers", n)
			},
		},
		&cli.DurationFlag{
			Name: "lease", EnvVars: env("lease"), DefaultText: "30s; less under a short budget",
			Usage: "give a worker's trials to others when it is silent for this `TIME`",
		},
	)
}

func clusterOptions(c *cli.Context) cluster.Options {
	return cluster.Options{Access: access(c), Listen: c.String("listen"), Version: release,
		Workers: c.Int("workers"), Lease: c.Duration("lease")}
}

func clustered(c *cli.Context) bool { return c.String("nats") != "" || c.String("listen") != "" }

// coordinate returns the pool of a cluster's workers.
func coordinate(c *cli.Context, ui *console, set *data.Set, budget time.Duration) (pool.Pool, func(), error) {
	o := clusterOptions(c)
	o.Log = ui.event
	o.Lease = cmp.Or(o.Lease, cluster.LeaseFor(budget))
	coordinator, err := cluster.Coordinate(c.Context, set, o)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(deviceFlags(), func(f cli.Flag) bool { return c.IsSet(f.Names()[0]) }) {
		ui.note("this process only coordinates: give --device and the like to nasgpu worker, " +
			"which can run on this machine too")
	}
	return coordinator, func() {
		coordinator.Close()
		if c.Err() != nil {
			ui.note("to go on with the same workers, give resume the same --listen or --nats, and credentials")
		}
	}, nil
}

// dismissWorkers tells the workers of any cluster that their search is finished. Its result does not depend on that.
func dismissWorkers(c *cli.Context, ui *console) {
	if !clustered(c) {
		return
	}
	if err := cluster.Dismiss(c.Context, clusterOptions(c)); err != nil {
		ui.note("no worker was told that the search is finished: %v", err)
	}
}

func workerCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "worker", Usage: "run the trials of a search that another process coordinates",
		Flags: slices.Concat(accessFlags(), deviceFlags(), []cli.Flag{
			&cli.StringFlag{Name: "cache", EnvVars: env("cache"), DefaultText: "nasgpu in your cache folder",
				Usage: "keep data sets and weights under `DIR`"},
			&cli.DurationFlag{
				Name: "idle", EnvVars: env("idle"), DefaultText: "never",
				Usage:  "exit when no search has been running for this `TIME`",
				Action: func(_ *cli.Context, idle time.Duration) error { return positive("idle", idle) },
			},
		}),
		Action: func(c *cli.Context) error { return work(c, ui) },
	}
}

func work(c *cli.Context, ui *console) error {
	o := cluster.WorkerOptions{Access: access(c), Version: release, Idle: c.Duration("idle"), Log: ui.event}
	if o.URL == "" {
		return usagef("name the search's server with --nats URL")
	} else if err := o.Check(); err != nil {
		return usagef("%w", err)
	}
	if dir := c.String("cache"); dir != "" {
		o.Cache = filepath.Join(dir, "worker")
	} else if dir, err := os.UserCacheDir(); err == nil {
		o.Cache = filepath.Join(dir, "nasgpu", "worker")
	}
	devs, err := openDevices(c, ui)
	if err != nil {
		return err
	}
	defer devices.Close(devs)
	return cluster.Work(c.Context, devs, o)
}
