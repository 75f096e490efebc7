package cluster

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/nasgpu/nasgpu/search/pool"
)

// maxFilesInMemory bounds the whole files that the coordinator reads or checks at once.
const maxFilesInMemory = 8

// A fileRequest is a message about a file of the study. Its methods are called without the coordinator's mutex.
type fileRequest struct {
	message
	c     *Coordinator
	batch *batch
	task  *task
	lease *lease
}

func (r fileRequest) serve() reply {
	r.lease.spool.Lock()
	defer r.lease.spool.Unlock()
	if r.lease.ctx.Err() != nil {
		return reply{Gone: true}
	}
	switch r.Kind {
	case kindRead:
		return r.read()
	case kindWrite:
		return r.write()
	case kindCommit:
		return r.commit()
	default:
		return r.load()
	}
}

// load answers with the description of a file. For a read, it also fills the spool.
func (r fileRequest) load() reply {
	name := r.File.Name
	isCheckpoint := name == pool.CheckpointFile(r.task.Name)
	isParentModel := r.task.From != "" && name == pool.ModelFile(r.task.From)
	if !isCheckpoint && !isParentModel {
		return r.refuse(fmt.Errorf("job %s does not read %q", r.task.Name, name))
	}
	defer r.c.acquireMemory()()
	content, err := r.batch.store.Get(name)
	if isCheckpoint && errors.Is(err, fs.ErrNotExist) {
		return reply{}
	} else if err != nil {
		return r.abort(err)
	}
	f := describe(name, content)
	if r.Kind == kindRead {
		if err := r.lease.spool.reset(f); err != nil {
			return spoolFailure(err)
		}
		if err := r.lease.spool.write(content, 0); err != nil {
			return spoolFailure(err)
		}
	}
	return reply{File: f}
}

func (r fileRequest) read() reply {
	spool := &r.lease.spool
	if !spool.holds(r.File) {
		loaded := r.load()
		if loaded.Gone || loaded.Refused != "" || loaded.Failed != "" {
			return loaded
		}
		if loaded.File != r.File {
			return reply{Failed: r.File.Name + " has changed"}
		}
	}
	part, err := spool.read(r.Offset, min(r.Length, r.c.partLimit()))
	if err != nil {
		return spoolFailure(err)
	}
	return reply{Part: part}
}

func (r fileRequest) write() reply {
	spool := &r.lease.spool
	if r.Offset == 0 {
		if _, err := r.task.expect(r.File, &r.c.data.set); err != nil {
			return r.refuse(err)
		}
		if err := spool.reset(r.File); err != nil {
			return spoolFailure(err)
		}
	}
	if !spool.holds(r.File) {
		return reply{Failed: "the start of " + r.File.Name + " is missing"}
	}
	if err := spool.write(r.Part, r.Offset); err != nil {
		return spoolFailure(err)
	}
	return reply{}
}

// commit checks the file that a worker has written, and stores it.
func (r fileRequest) commit() reply {
	check, err := r.task.expect(r.File, &r.c.data.set)
	if err != nil {
		return r.refuse(err)
	}
	if !r.lease.spool.holds(r.File) {
		return reply{Failed: r.File.Name + " has not been sent"}
	}
	defer r.c.acquireMemory()()
	content, err := r.lease.spool.read(0, r.File.Size)
	if err != nil {
		return spoolFailure(err)
	}
	if !r.File.matches(content) {
		return reply{Failed: r.File.Name + " does not match its checksum"}
	}
	if err := check(content); err != nil {
		return r.refuse(fmt.Errorf("%s: %w", r.File.Name, err))
	}
	return r.store(content)
}

// store puts a file in the study if its attempt still counts.
func (r fileRequest) store(content []byte) reply {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.c.leasedTask(r.message) != r.task {
		return reply{Gone: true}
	}
	r.lease.writing = true
	r.c.mu.Unlock()
	err := r.batch.store.Put(r.File.Name, content)
	r.c.mu.Lock()
	r.lease.writing = false
	if err != nil {
		r.c.abort(r.batch, err)
		return reply{Gone: true}
	}
	r.lease.stored[r.File.Name] = true
	if r.File.Name == pool.CheckpointFile(r.task.Name) {
		r.task.checkpointed = true
	}
	return reply{}
}

func (r fileRequest) refuse(fault error) reply {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	return r.c.refuse(r.message, fault)
}

func (r fileRequest) abort(err error) reply {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	r.c.abort(r.batch, err)
	return reply{Gone: true}
}

// acquireMemory waits until one more whole file may be in memory.
func (c *Coordinator) acquireMemory() (release func()) {
	c.filesInMemory <- struct{}{}
	return func() { <-c.filesInMemory }
}
