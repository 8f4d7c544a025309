package control

// send passes a payload on to one rank. If that rank has left, the sender gets its final payload instead.
func (j *job) send(from *member, to int, payload []byte) {
	if m := j.members[to]; m != nil {
		m.sends++
		m.lastSend[from.rank] = m.sends
		m.post(message{Kind: kindSend, Rank: from.rank, Body: payload}.frame())
	} else if final := j.finalPayloads[to]; final != nil {
		from.post(message{Kind: kindPublish, Rank: to, Body: final}.frame())
	}
}

// keepFinalPayload stores that of a leaving member, and answers with it the senders whose payloads the member has not handled.
func (j *job) keepFinalPayload(m *member, leaving message) {
	if len(leaving.Body) == 0 {
		return
	}
	j.finalPayloads[m.rank] = leaving.Body
	answer := message{Kind: kindPublish, Rank: m.rank, Body: leaving.Body}.frame()
	for rank, last := range m.lastSend {
		if sender := j.members[rank]; sender != nil && last > leaving.Handled {
			sender.post(answer)
		}
	}
}
