package comm

// PretendHosts puts the ranks of an unused Local job on these hosts.
func PretendHosts(c *Comm, hosts ...int32) {
	for rank, host := range hosts {
		c.inner.Engine().Places[rank].Host = host
	}
}
