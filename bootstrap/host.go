package bootstrap

// A job's host is a rank in the service's process. A service that vanishes cannot report that rank's loss,
// so the sessions of other processes are told beforehand whom to blame.

func hostMessage(rank int) message { return message{kind: kindHost, size: rank - noRank} }

func hostIn(m message) int { return m.size + noRank }

// goodbye says that the end of the session, which follows, is no rank's loss.
func goodbye() message { return hostMessage(noRank) }

// introduceHost tells a new member who the host is, or the others that it is the one.
func (j *job) introduceHost(m *member) {
	switch {
	case m.hosts && (j.host == noRank || m.rank < j.host):
		j.chooseHost()
	case !m.hosts && j.host != noRank:
		m.post(hostMessage(j.host).encode())
	}
}

// chooseHost makes the lowest rank in the service's process the host, and tells the others if that is a change.
func (j *job) chooseHost() {
	host := noRank
	for rank, m := range j.members {
		if m.hosts && (host == noRank || rank < host) {
			host = rank
		}
	}
	if host == j.host {
		return
	}
	j.host = host
	encoded := hostMessage(host).encode()
	for _, m := range j.members {
		if !m.hosts {
			m.post(encoded)
		}
	}
}

// announceFailure tells the ranks in the service's process last. They may exit as soon as they hear,
// and a rank that had not heard by then would blame them.
func (j *job) announceFailure(news message) {
	encoded := news.encode()
	var others []*outbox
	for _, m := range j.members {
		if !m.hosts {
			m.post(encoded)
			others = append(others, m.out)
		}
	}
	for _, m := range j.members {
		if m.hosts {
			m.out.yieldTo(others)
			m.post(encoded)
		}
	}
}
