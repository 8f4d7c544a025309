package engine

// News is what a rank tells all others of one team, apart from the links. Ranks outside the team ignore it.
type News struct {
	Kind  NewsKind
	Team  uint64
	Rank  int // in the job: whom it is about
	Seq   uint64
	Class Class
	First int    // the member that the first bit of Text stands for
	Text  string // for Closed, a bit for each member that it is meant for
}

// A NewsKind says what has happened.
type NewsKind uint8

// The kinds of news.
const (
	Refused  NewsKind = iota + 1 // Rank found its arguments to collective Seq invalid
	Failed                       // the team has failed, because of Rank
	Closed                       // Rank has closed the team, before collective Seq
	Asked                        // Rank puts the question in Text to this rank alone
	Answered                     // Rank answers one
)

// MaxText is the length of the longest Text that is sure to arrive whole.
const MaxText = 2 << 10

// Hear reports another rank's news.
func (e *Engine) Hear(news News) {
	switch news.Kind {
	case Asked:
		e.onAsked(news)
	case Answered:
		e.onAnswered(news)
	default:
		e.hearOfTeam(news)
	}
}

func (e *Engine) hearOfTeam(news News) {
	e.lock()
	defer e.unlock()
	for _, t := range e.teams {
		if t.id == news.Team {
			t.hear(news)
		}
	}
	e.rouse()
}

func (t *Team) hear(news News) {
	if t.members == nil {
		t.unheard = append(t.unheard, news)
		return
	}
	switch rank := t.rankOf(news.Rank); {
	case t.fault != nil:
	case news.Kind == Failed:
		t.failure = news
		t.fail(rank, Notice{Class: news.Class, Text: news.Text}.err(), nil)
	case rank == NoPeer:
	case news.Kind == Refused:
		t.onRefusal(refusal{rank: rank, seq: news.Seq, text: news.Text})
	case news.Kind == Closed && news.meantFor(t.Rank):
		t.onClosed(rank, news.Seq)
	}
}

func (n News) meantFor(rank int) bool {
	bit := rank - n.First
	return n.Text == "" || bit >= 0 && bit/8 < len(n.Text) && n.Text[bit/8]>>(bit%8)&1 != 0
}

// publish tells the other ranks news that they would otherwise wait for, in the background, and then closes told.
func (e *Engine) publish(told chan struct{}, inOrder ...News) {
	e.background.Go(func() {
		for _, news := range inOrder {
			e.Network.Publish(news)
		}
		if told != nil {
			close(told)
		}
	})
}
