package control

import (
	"encoding/binary"
)

// tell passes a note on to one rank, or answers for it if it has left.
func (j *job) tell(from *member, to int, note []byte) {
	if m := j.members[to]; m != nil {
		m.tells++
		m.lastTell[from.rank] = m.tells
		m.post(Message{Kind: KindTell, Rank: from.rank, Body: note}.Encode())
	} else if words := j.lastWords[to]; words != nil {
		from.post(encodeNote(to, words))
	}
}

// keepLastWords takes the body of m's leaving, and answers the tells that crossed it.
func (j *job) keepLastWords(m *member, body []byte) {
	if len(body) <= LeaveHeadSize || len(body) > LeaveHeadSize+MaxNote {
		return
	}
	handled := binary.BigEndian.Uint64(body)
	j.lastWords[m.rank] = body[LeaveHeadSize:]
	answer := encodeNote(m.rank, j.lastWords[m.rank])
	for rank, last := range m.lastTell {
		if sender := j.members[rank]; sender != nil && last > handled {
			sender.post(answer)
		}
	}
}

func encodeNote(from int, note []byte) []byte {
	return Message{Kind: MessageKind(Noted), Rank: from, Body: note}.Encode()
}
