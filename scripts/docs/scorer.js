// Ranks search results: a matching heading first, then the manual's text, then the reference's.
var Scorer = {
  score: ([page, , anchor, , score]) => {
    if (anchor) return score + 30;
    return page.startsWith("reference/") ? score : score + 15;
  },
  title: 12,
  partialTitle: 6,
  term: 4,
  partialTerm: 1,
};
