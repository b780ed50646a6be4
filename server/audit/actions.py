"""The kinds of entry, and what each is called."""

from common.words import word
from schema.server.audit import EVENTS

FOUNDED = "organisation.added"
CUT = "audit.cut"
ACCEPTED = "audit.accepted"
HEAD_MISSING = "audit.head_missing"

ACTIONS = {
    FOUNDED: word("法人の作成"),
    "login": word("ログイン"),
    "login.failed": word("ログインの失敗"),
    "logout": word("ログアウト"),
    "account.added": word("アカウントの追加"),
    "account.changed": word("アカウントの変更"),
    "account.reset": word("再設定リンクの発行"),
    "password.changed": word("パスワードの変更"),
    "totp.changed": word("2段階認証の変更"),
    "token.added": word("APIトークンの発行"),
    "token.revoked": word("APIトークンの取り消し"),
    "facility.added": word("施設の追加"),
    "facility.changed": word("施設の変更"),
    "unit.changed": word("支援の単位の変更"),
    "person.added": word("名簿への追加"),
    "person.changed": word("名簿の変更"),
    "pin.changed": word("暗証番号の変更"),
    "pin.ended": word("暗証番号の停止"),
    "calendar.changed": word("カレンダーの変更"),
    "arrival.changed": word("登所予定の変更"),
    "visit.changed": word("合同・応援の変更"),
    "promotion": word("年度更新"),
    "promotion.undone": word("年度更新の取り消し"),
    "attendance.added": word("出席の追加"),
    "attendance.corrected": word("出席の修正"),
    "review.dismissed": word("要確認の確認済み"),
    "kiosk.added": word("端末の追加"),
    "kiosk.paired": word("端末のペアリング"),
    "kiosk.revoked": word("端末の解除"),
    "plan.changed": word("料金表の変更"),
    "billing.settings": word("請求の設定の変更"),
    "billing.run": word("請求の下書き"),
    "debit.collector": word("収納口座の変更"),
    "debit.account": word("振替口座の変更"),
    "debit.requested": word("口座振替の依頼"),
    "debit.downloaded": word("全銀ファイルの書き出し"),
    "debit.withdrawn": word("口座振替の取り下げ"),
    "debit.answered": word("口座振替の結果"),
    "hold.overridden": word("請求の保留の解除"),
    "invoice.issued": word("請求の発行"),
    "invoice.cancelled": word("請求の取消"),
    "extra.changed": word("臨時の請求・返金の変更"),
    "ledger.posted": word("入出金の記録"),
    "payer.changed": word("支払者の変更"),
    "yearly.changed": word("支払済みの年額料金の変更"),
    "import": word("ファイルの取り込み"),
    "export": word("ファイルの書き出し"),
    CUT: word("ログの欠落の検出"),
    ACCEPTED: word("ログの欠落の承認"),
    HEAD_MISSING: word("末尾の控えの作り直し"),
    EVENTS: word("打刻の封印"),
}
