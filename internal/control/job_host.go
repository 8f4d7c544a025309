package control

// A job's host is a rank in the service's process. A service that vanishes cannot report that rank's loss,
// so the sessions of other processes are told beforehand whom to blame.

// introduceHost tells a new member who the host is, or the others that it is the one.
func (j *job) introduceHost(m *member) {
	switch {
	case m.hosts && (j.host == NoRank || m.rank < j.host):
		j.chooseHost()
	case !m.hosts && j.host != NoRank:
		m.post(HostMessage(j.host).Encode())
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
	encoded := HostMessage(host).Encode()
	for _, m := range j.members {
		if !m.hosts {
			m.post(encoded)
		}
	}
}

// announceFailure tells the ranks in the service's process last. They may exit as soon as they hear,
// and a rank that had not heard by then would blame them.
func (j *job) announceFailure(news Message) {
	encoded := news.Encode()
	var others []*Outbox
	for _, m := range j.members {
		if !m.hosts {
			m.post(encoded)
			others = append(others, m.out)
		}
	}
	for _, m := range j.members {
		if m.hosts {
			m.out.YieldTo(others)
			m.post(encoded)
		}
	}
}
