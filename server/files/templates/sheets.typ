// Every PDF: sheets of tables, as server/files/pdf.py describes them.
#let sheets = json(bytes(sys.inputs.data))

#set text(font: "Noto Sans CJK JP", lang: "ja", size: 9pt)
#set page(paper: "a4", margin: (x: 11mm, top: 12mm, bottom: 15mm))
#set par(leading: 0.4em)

#let grid-of(grid) = {
  let count = grid.at("rows").at(0, default: grid.headings).len()
  if grid.caption != "" { block(sticky: true, below: 0.6em, text(10pt, grid.caption)) }
  set text(size: grid.size * 1pt)
  table(
    columns: if grid.widths == none { count } else { grid.widths.map(share => share * 1fr) },
    rows: if grid.height == 0 { auto } else { grid.height * 1mm },
    inset: (x, y) => (x: if x >= grid.centred_from { 0.1em } else { 0.45em }, y: 0.45em),
    stroke: 0.3pt + luma(110),
    align: (x, y) => if x >= grid.centred_from { center + horizon } else { left + horizon },
    fill: (x, y) => if y == 0 and grid.headings != () { luma(228) } else if x in grid.shaded { luma(240) },
    ..if grid.headings != () { (table.header(..grid.headings),) },
    ..grid.rows.flatten(),
  )
}

#for sheet in sheets {
  let footer = context text(7.5pt, [#sheet.note #h(1fr) #(here().page() + int(sys.inputs.pages_before))])
  page(flipped: sheet.landscape, footer: footer, {
    text(15pt, sheet.title)
    h(1.2em)
    text(10.5pt, sheet.subtitle)
    for grid in sheet.grids { grid-of(grid) }
  })
}
