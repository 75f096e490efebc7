package cluster

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// A natsCluster is three nodes on loopback, which reach each other through proxies.
type natsCluster struct {
	Access
	nodes   map[string]*server.Server
	proxies []*proxy
}

func startNATSCluster(t *testing.T) *natsCluster {
	c := &natsCluster{nodes: map[string]*server.Server{}}
	var routes []*url.URL
	var clientURLs []string
	for i := range 3 {
		address := freeAddress(t)
		p := startProxy(t, address, linkQuality{})
		routes = append(routes, &url.URL{Scheme: "nats", Host: p.URL})
		node := startServer(t, server.Options{
			ServerName: fmt.Sprint("node", i), JetStream: true, Routes: slices.Clone(routes),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: address.Port, Advertise: p.URL},
		})
		c.nodes[node.Name()] = node
		c.proxies = append(c.proxies, p)
		clientURLs = append(clientURLs, node.ClientURL())
	}
	c.URL = strings.Join(clientURLs, ",")
	eventually(t, "the cluster", func() bool {
		for _, node := range c.nodes {
			if len(node.JetStreamClusterPeers()) == len(c.nodes) {
				return true
			}
		}
		return false
	})
	return c
}

// crash stops a node without letting it say goodbye to the others.
func (c *natsCluster) crash(name string) {
	for _, p := range c.proxies {
		p.dropping.Store(true)
	}
	c.nodes[name].Shutdown()
	c.nodes[name].WaitForShutdown()
	for _, p := range c.proxies {
		p.dropping.Store(false)
	}
}

func (r *rig) queueNode() string {
	stream, err := r.js.Stream(r.t.Context(), r.stream())
	must(r.t, err)
	return stream.CachedInfo().Cluster.Leader
}

func TestSearchOutlivesTheQueuesNode(t *testing.T) {
	t.Parallel()
	servers := startNATSCluster(t)
	r := newRig(t, Options{Access: servers.Access, Lease: DefaultLease})
	node := r.queueNode()
	r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		if job.Name == "0" {
			servers.crash(node)
		}
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
	})})
	must(t, r.start(t.Context(), jobs(3))())
	if len(r.lost) > 0 || r.logs.count("the queue on the NATS server has failed") == 0 {
		t.Errorf("the loss must be logged, and blamed on no job: %v", r.lost)
	}
}

func TestSearchStartsOverAQueueOnALostNode(t *testing.T) {
	t.Parallel()
	servers := startNATSCluster(t)
	killed := newRig(t, Options{Access: servers.Access})
	node := killed.queueNode()
	killed.nc.Close() // so that it leaves its queue behind
	servers.crash(node)

	r := newRig(t, Options{Access: servers.Access, Lease: DefaultLease})
	r.startWorker(WorkerOptions{execute: fakeExecute(succeed)})
	must(t, r.start(t.Context(), jobs(3))())
}

// The account has less room than the data set or a checkpoint takes.
func TestAccountWithLimits(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "nats.conf")
	must(t, os.WriteFile(config, []byte(`accounts { limited {
		users: [{user: ada, password: sesame}]
		jetstream {max_bytes_required: true, max_file: 3M, max_mem: 0, max_streams: 1, max_ack_pending: 100}
	}}`), 0o600))
	o, err := server.ProcessConfigFile(config)
	must(t, err)
	o.JetStream = true
	access := Access{URL: "ada:sesame@" + startServer(t, *o).Addr().String()}
	r := newRigWithData(t, bulkyNoise(t, 4), Options{Access: access, Lease: 5 * time.Second})
	r.startWorker(WorkerOptions{execute: roundTrip(t, r, checkpoint(1<<20))})
	must(t, r.start(t.Context(), jobs(1))())
}

func TestMoreJobsThanTheQueueHolds(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Access: Access{Name: strings.Repeat("n", 64)}, Lease: 5 * time.Second})
	all := slices.Repeat(jobs(1), 3*maxTickets)
	for i := range all {
		all[i].Name = fmt.Sprintf("%0100d", i)
	}
	ctx, cancel := context.WithCancel(t.Context())
	wait := r.start(ctx, all)
	eventually(t, "a full queue", func() bool {
		tickets, _ := r.countTickets(ctx)
		return tickets == maxTickets
	})
	for _, job := range all[:10] {
		claim := message{Kind: kindClaim, Worker: "w", ticket: ticket{Session: r.session, Job: job.Name}, Attempt: "a"}
		_, err := r.request(ctx, claim, time.Minute)
		must(t, err)
		claim.Kind, claim.Outcome = kindEnd, &study.Outcome{State: study.Done}
		_, err = r.request(ctx, claim, time.Minute)
		must(t, err)
	}
	eventually(t, "a ticket for each place that was freed", func() bool {
		tickets, _ := r.countTickets(ctx)
		return tickets == maxTickets+10
	})
	cancel()
	wantError(t, wait(), "canceled")
}

func TestOnlyALaterSearchTakesOverTheQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	disown := func() {
		stream, err := r.js.Stream(t.Context(), r.stream())
		must(t, err)
		config := stream.CachedInfo().Config
		config.Description = "another session"
		_, err = r.js.UpdateStream(t.Context(), config)
		must(t, err)
	}
	r.queueCreated.Add(int64(time.Minute)) // so that the queue on the server is the earlier one
	disown()
	eventually(t, "the rebuild", func() bool { return r.logs.count("the queue works again") == 1 })
	disown()
	wantError(t, r.start(t.Context(), jobs(1))(), "another search has taken over")
}
