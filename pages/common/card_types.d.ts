// What workspace/cards.py and card_list.py send to cards.js. Only the type checker reads this file.

interface LabelLine {
  name: string;
  score: string;
  decision: string;
  truth: string;
  is_wrong: boolean;
  in_the_file: string;
  buttons: [text: string, action: Action][];
}

interface Card {
  row: number;
  texts: [column: string, text: string][];
  facts: [column: string, value: string][];
  image: string | null;
  marked: [text: string, tag: string][][];
  labels: LabelLine[];
  note: string;
}

interface CardsPayload {
  data_id: string;
  /** It changes whenever other rows are listed. */
  list: string;
  cards: Card[];
  page: number;
  pages: number;
  /** The labels for the menu on each card, and the menu's title. */
  names: string[];
  menu: string;
}
