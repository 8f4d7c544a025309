package bootstrap

import "encoding/binary"

// leaveHeadSize is for the number of tells that a leaving rank has dealt with. Its last words follow.
const leaveHeadSize = 8

func leaveMessage(tellsHandled uint64, lastWords []byte) message {
	body := binary.BigEndian.AppendUint64(nil, tellsHandled)
	return message{kind: messageKind(Left), body: append(body, lastWords[:min(len(lastWords), maxNote)]...)}
}

// tell passes a note on to one rank, or answers for it if it has left.
func (j *job) tell(from *member, to int, note []byte) {
	if m := j.members[to]; m != nil {
		m.tells++
		m.lastTell[from.rank] = m.tells
		m.post(message{kind: kindTell, rank: from.rank, body: note}.encode())
	} else if answer := j.lastWords[to]; answer != nil {
		from.post(answer)
	}
}

// keepLastWords takes the body of m's leaving, and answers the tells that crossed it.
func (j *job) keepLastWords(m *member, body []byte) {
	if len(body) <= leaveHeadSize || len(body) > leaveHeadSize+maxNote {
		return
	}
	handled := binary.BigEndian.Uint64(body)
	answer := message{kind: messageKind(Noted), rank: m.rank, body: body[leaveHeadSize:]}.encode()
	j.lastWords[m.rank] = answer
	for rank, last := range m.lastTell {
		if sender := j.members[rank]; sender != nil && last > handled {
			sender.post(answer)
		}
	}
}
