{-# LANGUAGE OverloadedStrings #-}

-- | Reports and dtype rules, in the form that the conformance runner compares.
module Signatures (described, promotion) where

import Data.Aeson (Value, object, toJSON, (.=))
import qualified Data.Aeson.Key as Key
import Data.Text (Text)
import qualified Tensorwell as T
import qualified Tensorwell.Signature as S

described :: S.Report -> Value
described (S.Report ok dims differences) =
  object ["ok" .= ok, "dims" .= dims, "differences" .= map difference differences]
  where
    difference (S.Difference name kind actual expected hint) =
      object ["name" .= name, "kind" .= kindName kind, "actual" .= actual, "expected" .= expected, "hint" .= hint]

kindName :: S.DifferenceKind -> Text
kindName S.Missing = "missing"
kindName S.Extra = "extra"
kindName S.ShapeDiffers = "shape"
kindName S.DTypeDiffers = "dtype"
kindName (S.OtherKind _) = "unknown"

promotion :: Value
promotion =
  object
    [ "promote" .= byDType (\a -> byDType (toJSON . fmap T.dtypeName . T.promote a)),
      "can_cast" .= byDType (\a -> byDType (toJSON . T.canCast a))
    ]
  where
    byDType value = object [(Key.fromText (T.dtypeName dtype), value dtype) | dtype <- [minBound ..]]
