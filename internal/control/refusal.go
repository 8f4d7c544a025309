package control

// A Refusal is the service's reason why a rank cannot join a job. Errors of [Dial] and [Session.Join] may wrap one.
type Refusal struct {
	Reason Reason
	Rank   int // the rank at fault or waited for, or NoRank
	Text   string
}

// Refuse returns a Refusal.
func Refuse(reason Reason, rank int, text string) *Refusal { return &Refusal{reason, rank, text} }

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

// NoRank stands where no rank is meant.
const NoRank = -1

// Message carries the rank in the size field, which has room for one more value.
func (r *Refusal) Message() Message {
	return Message{Kind: KindRefusal, Rank: int(r.Reason), Size: r.Rank - NoRank, Body: []byte(r.Text)}
}

func refusalIn(m Message) *Refusal {
	return &Refusal{Reason: Reason(m.Rank), Rank: m.Size + NoRank, Text: string(m.Body)}
}
