// Invoices and receipts, as server/billing/letters.py words them.
#let letters = json(bytes(sys.inputs.data))
#let (ink, tint, quiet, red) = (rgb("1f3d52"), rgb("edf2f5"), luma(80), rgb("b3261e"))
#let rule = 0.4pt + luma(170)

#set text(font: "Noto Sans CJK JP", lang: "ja", size: 9.5pt, cjk-latin-spacing: none)
#set page(paper: "a4", margin: (x: 20mm, top: 18mm, bottom: 20mm))
#set par(leading: 0.55em)
#set block(spacing: 4.5mm)
#set grid(inset: (x: 2.5mm, y: 2.2mm))

#let head(letter) = {
  if letter.stamp != "" {
    place(box(stroke: 1.2pt + red, radius: 1mm, inset: 2.6mm, text(15pt, red, letter.stamp)))
  }
  let tracking = if letter.title.clusters().len() > 5 { 0.1em } else { 0.5em }
  align(center, text(22pt, ink, tracking: tracking, letter.title))
  block(above: 4mm, height: 9mm, width: 100%, align(right, grid(
    columns: 2, inset: (left: 4mm, right: 0mm, y: 1mm), align: (left, right), ..letter.references.flatten(),
  )))
  grid(
    columns: (92mm, 1fr), column-gutter: 14mm, inset: 0mm,
    {
      block(width: 100%, below: 2.5mm, inset: (bottom: 2.5mm), stroke: (bottom: 0.7pt + ink), text(15pt, letter.name + "\u{a0}\u{a0}様"))
      text(8.5pt, quiet, letter.about)
    },
    {
      block(below: 2.5mm, inset: (top: 1mm), text(11.5pt, letter.issuer.first()))
      text(8.5pt, letter.issuer.slice(1).join("\n"))
    },
  )
  block(above: 8mm, below: 3.5mm, letter.lead)
}

#let amounts(pairs) = {
  let last = pairs.len() - 1
  grid(
    columns: (1fr,) * last + (if last == 0 { 92mm } else { 1.4fr },),
    align: center + horizon,
    stroke: 0.7pt + ink,
    fill: (x, y) => if y == 0 { if x == last { ink } else { tint } },
    rows: (7mm, 13mm),
    ..pairs.enumerate().map(((x, pair)) => text(if x == last { white } else { black }, pair.first())),
    ..pairs.enumerate().map(((x, pair)) => text(if x == last { 20pt } else { 13pt }, pair.last())),
  )
}

#let lines(letter) = {
  let taxed = letter.taxes != ()
  let headings = ("項目", "内容", ..if taxed { ("税率",) }, "金額")
  let last = headings.len() - 1
  block(above: 7mm, grid(
    columns: (46mm, 1fr, ..if taxed { (15mm,) }, 27mm),
    align: (x, _) => horizon + if x < 2 { left } else { right },
    stroke: (bottom: rule),
    grid.header(..headings.map(each => grid.cell(fill: ink, text(8.5pt, white, each)))),
    ..for (heading, amount, rows) in letter.groups {
      // As a header, a child's name is never left alone at the foot of a page, and is repeated.
      (grid.header(
        level: 2,
        grid.cell(colspan: last, fill: tint, heading),
        grid.cell(fill: tint, text(8.5pt, "計 " + amount)),
      ),)
      for (item, mark, explanation, tax, amount) in rows {
        (
          grid.cell(breakable: false, if mark == "" { item } else { item + "\n" + text(8pt, red, mark) }),
          text(8pt, quiet, explanation),
          ..if taxed { (text(8pt, tax),) },
          amount,
        )
      }
    },
  ))
  block(breakable: false, grid(
    columns: (1fr, 68mm), column-gutter: 14mm, inset: 0mm,
    if taxed {
      set text(8.5pt)
      grid(
        columns: (auto, 1fr, 1fr), align: (left, right, right), stroke: (bottom: rule),
        fill: (_, y) => if y == 0 { tint },
        "税率ごとの内訳", "金額（税込）", "うち消費税", ..letter.taxes.flatten(),
      )
      block(above: 2.5mm, text(8pt, letter.tax_note))
    },
    grid(
      columns: (1fr, auto), align: (left, right), stroke: (bottom: rule),
      fill: (_, y) => if y == letter.sums.len() - 1 { tint },
      ..letter.sums.flatten(),
    ),
  ))
}

#for (index, letter) in letters.enumerate() {
  let end = label(str(index))
  let footer = context {
    let (this, pages) = (counter(page).get().first(), counter(page).at(end).first())
    let number = letter.references.at(0, default: ()).join(" ")
    if pages > 1 { text(8pt, quiet, [#letter.name 様　#number #letter.stamp #h(1fr) #this / #pages]) }
  }
  page(footer: footer, {
    counter(page).update(1)
    head(letter)
    amounts(letter.amounts)
    if letter.notes != () { block(above: 3mm, text(8.5pt, letter.notes.join())) }
    if letter.facts != () {
      grid(columns: (30mm, 1fr), stroke: (y: rule), fill: (tint, none), ..letter.facts.flatten())
    }
    if letter.groups != () { lines(letter) }
    [#metadata(none)#end]
  })
}
