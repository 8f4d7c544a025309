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

func (r *Refusal) message() message {
	return message{Kind: kindRefusal, Reason: r.Reason, Rank: r.Rank, Body: truncate([]byte(r.Text))}
}

func refusalIn(m message) *Refusal { return &Refusal{m.Reason, m.Rank, string(m.Body)} }
