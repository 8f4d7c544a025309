package comm

import "time"

// PretendHosts puts the ranks of an unused Local job on these hosts.
func PretendHosts(c *Comm, hosts ...int32) {
	for rank, host := range hosts {
		c.inner.Engine().Places[rank].Host = host
	}
}

// AsLaunched gives what Init would take from TUTTI_MIN_RANKS and TUTTI_WAIT.
func AsLaunched(least int, wait time.Duration) Option {
	return Option{func(o *settings) { o.MinRanks, o.Wait = least, wait }}
}
