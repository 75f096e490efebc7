// Package cluster spreads the jobs of one search over many machines, through NATS.
//
// A Coordinator is the search's pool.Pool, and Work runs a worker. The coordinator puts a ticket for each job in
// a JetStream work queue. A worker takes a ticket, claims its job, and renews that lease until it reports the outcome.
// Data, checkpoints and models travel between the two in parts, one request for each, so a transfer never outruns
// its link and resumes after any break.
//
// The server holds nothing that matters. The coordinator alone decides which attempt at a job
// counts, and rebuilds the queue whenever it doubts it.
package cluster
