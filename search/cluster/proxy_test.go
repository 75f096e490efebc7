package cluster

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A proxy carries connections to a server on loopback, as a bad network would.
type proxy struct {
	Access
	linkQuality
	frozen   sync.RWMutex // nothing passes while it is locked
	dropping atomic.Bool  // ends each connection that has anything to carry
	carried  atomic.Int64 // bytes, in both directions
}

// The zero linkQuality is a perfect link.
type linkQuality struct {
	bytesPerSecond int // in each direction
	cutAfter       int // bytes in one direction, after which a connection breaks
}

// proxy returns a perfect link to the rig's embedded server.
func (r *rig) proxy() *proxy { return startProxy(r.t, r.server.Addr(), linkQuality{}) }

func startProxy(t *testing.T, server net.Addr, quality linkQuality) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &proxy{Access: Access{URL: listener.Addr().String(), Token: secret}, linkQuality: quality}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream, err := net.Dial("tcp", server.String())
			if err != nil {
				client.Close()
				continue
			}
			go p.carry(client, upstream)
			go p.carry(upstream, client)
		}
	}()
	return p
}

func (p *proxy) carry(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 16<<10)
	for total := 0; p.cutAfter == 0 || total < p.cutAfter; {
		n, err := from.Read(buffer)
		if p.dropping.Load() {
			return
		}
		p.frozen.RLock()
		total += n
		p.carried.Add(int64(n))
		p.frozen.RUnlock()
		if p.bytesPerSecond > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(p.bytesPerSecond))
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
