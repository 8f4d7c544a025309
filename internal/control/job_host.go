package control

// A job's hosting rank is one that shares the service's process. If that process dies, the service cannot report it.
// So ranks in other processes are told beforehand which rank to blame if the service vanishes.

// introduceHost tells a new member which rank is the host. If the new member is, it tells the others.
func (j *job) introduceHost(m *member) {
	switch {
	case m.hosts && (j.host == NoRank || m.rank < j.host):
		j.chooseHost()
	case !m.hosts && j.host != NoRank:
		m.post(message{Kind: kindHost, Rank: j.host}.frame())
	}
}

// chooseHost makes the lowest rank in the service's process the host, and tells the others if that is a change.
func (j *job) chooseHost() {
	host := NoRank
	for rank, m := range j.members {
		if m.hosts && (host == NoRank || rank < host) {
			host = rank
		}
	}
	if host == j.host {
		return
	}
	j.host = host
	frame := message{Kind: kindHost, Rank: host}.frame()
	for _, m := range j.members {
		if !m.hosts {
			m.post(frame)
		}
	}
}

// announceFailure tells the ranks in the service's process last. They may exit as soon as they hear,
// and a rank that had not heard by then would blame them.
func (j *job) announceFailure(event message) {
	frame := event.frame()
	var others []*outbox
	for _, m := range j.members {
		if !m.hosts {
			m.post(frame)
			others = append(others, m.out)
		}
	}
	for _, m := range j.members {
		if m.hosts {
			m.out.yieldTo(others)
			m.post(frame)
		}
	}
}
