package bootstrap

// A Refusal is the service's reason why a rank cannot join a job. Errors of [Dial] and [Session.Join] may wrap one.
type Refusal struct {
	Reason Reason
	Rank   int // the rank at fault or waited for, or -1
	Text   string
}

func (r *Refusal) Error() string { return r.Text }

// A Reason is the kind of a [Refusal].
type Reason int

// The reasons.
const (
	NoSuchJob   Reason = iota + 1 // the ID is unknown, used up or has the wrong secret
	Conflict                      // two ranks have the same number, or different sizes
	RankLost                      // a rank went away before the job had formed
	Abandoned                     // a rank gave up waiting, or the service was closed
	Unavailable                   // the service of a [SharedID] is not there yet, or still has the job before; try again
)

const noRank = -1

// message carries the rank in the size field, which has room for one more value.
func (r *Refusal) message() message {
	return message{kind: kindRefusal, rank: int(r.Reason), size: r.Rank - noRank, body: []byte(r.Text)}
}

func refusalIn(m message) *Refusal {
	return &Refusal{Reason: Reason(m.rank), Rank: m.size + noRank, Text: string(m.body)}
}
