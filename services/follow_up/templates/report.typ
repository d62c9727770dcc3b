// The letter as a PDF. Every word comes as a string in the input, so nothing that a user typed is read as markup.
#let input = json(bytes(sys.inputs.report))

#set document(title: input.title)
#set page(
  paper: "a4",
  margin: (x: 18mm, top: 24mm, bottom: 16mm),
  header: text(size: 9pt, lang: "en", dir: ltr, align(left, strong(input.stamp))),
)
#set text(size: 10.5pt, font: ("Noto Sans", "Noto Sans Arabic", "Noto Sans Hebrew", "DejaVu Sans"))
#set par(leading: 0.8em)

#let terms(pairs) = grid(
  columns: (auto, 1fr),
  column-gutter: 6mm,
  row-gutter: 0.9em,
  ..pairs.map(((label, value)) => (label, strong(value))).flatten(),
)
#let framed(words) = block(width: 100%, stroke: 1.5pt, radius: 4pt, inset: 10pt, text(size: 12pt, strong(words)))
#let eye(shown) = {
  heading(level: 2, shown.title)
  if shown.picture != none {
    block(radius: 50%, clip: true, image(bytes(shown.picture), width: 62mm, alt: shown.title))
  }
  shown.findings.join(linebreak())
}

#for sheet in input.sheets {
  set text(lang: sheet.language, dir: if sheet.right_to_left { rtl } else { ltr })
  pagebreak(weak: true)
  sheet.programme
  heading(sheet.title)
  line(length: 100%, stroke: 1.5pt)
  terms(sheet.particulars)
  framed(sheet.advice)
  block(sheet.text)
  block(breakable: false, grid(columns: (1fr, 1fr), column-gutter: 6mm, ..sheet.eyes.map(eye)))
  terms(sheet.notes)
  block(breakable: false, {
    line(length: 100%, stroke: 0.5pt)
    (strong(sheet.reader), sheet.caveat, sheet.contact).join(linebreak())
  })
}

#if input.notice != none {
  heading(input.title)
  framed(input.notice)
}
